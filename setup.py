"""Ships the top-level `configs/` inside the wheel; everything else is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["acromuse_atari*"]), "acromuse_atari.presets"],
    package_dir={"acromuse_atari.presets": "configs"},
    package_data={"acromuse_atari": ["py.typed"], "acromuse_atari.presets": ["*.json"]},
)
