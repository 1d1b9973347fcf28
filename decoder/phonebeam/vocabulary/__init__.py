"""What tokens mean, and words spelled in them."""
