"""Projects as they describe themselves: file lists and FuseSoC cores."""
