"""Speed and accuracy, measured beside peers in one run. See docs/performance.md."""
