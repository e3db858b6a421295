#!/usr/bin/env python
"""The same as `acromuse-atari evaluate`."""

from acromuse_atari.cli.main import main

if __name__ == "__main__":
    main("evaluate")
