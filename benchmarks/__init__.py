"""Speed and alarm quality, measured side by side. See docs/performance.md."""
