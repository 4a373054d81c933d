"""What is monitored. Each kind of signal is one file, listed in `registry`."""
