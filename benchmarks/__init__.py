"""Speed and accuracy measurements. Each module runs as ``python -m benchmarks.NAME DATA_FOLDER``."""
