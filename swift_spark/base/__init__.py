"""What every layer uses: limits, settings, names, calendars, files and threads."""
