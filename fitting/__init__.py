"""The scripts that fit the package's weights. Run one as `python -m fitting.NAME`."""
