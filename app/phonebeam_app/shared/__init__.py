"""What both the command line and the browser app need."""
