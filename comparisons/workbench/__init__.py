"""Tools around the reference implementation: fitting, the benchmark and design search. The core never imports them."""
