#!/usr/bin/env bash
# Prints the path of a Python that is new enough, or fails. PYTHON names one to try first.
for name in ${PYTHON:+"$PYTHON"} python3 python3.13 python3.12 python3.11; do
    "$name" -c 'import sys; sys.version_info < (3, 11) and sys.exit(1); print(sys.executable)' \
        2>/dev/null && exit
done
exit 1
