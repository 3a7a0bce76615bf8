"""What differs between FPGA families. To add one, write its `Family` and enter it in `table.py`."""
