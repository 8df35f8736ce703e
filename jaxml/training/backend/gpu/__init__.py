"""What only a GPU needs. Nothing outside the backend knows of it."""
