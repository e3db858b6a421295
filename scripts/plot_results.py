#!/usr/bin/env python
"""The same as `acromuse-atari plot`."""

from acromuse_atari.cli.main import main

if __name__ == "__main__":
    main("plot")
