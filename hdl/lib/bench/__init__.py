"""Parts for testbenches: they drive and watch the ports of a design."""
