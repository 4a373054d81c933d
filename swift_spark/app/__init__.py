"""The jobs: config, command line and demo. Sessions and terminal output belong here alone."""
