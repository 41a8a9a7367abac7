"""Where rows live, and the passes over them."""
