"""People's labels, and how well a judge agrees with them."""
