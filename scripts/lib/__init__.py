"""Code behind the entry scripts."""
