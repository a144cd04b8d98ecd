"""Reading design files and tables of trials."""
