"""The command line. Heavy imports wait until the arguments are known to be good."""
