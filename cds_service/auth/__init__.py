"""Who is calling, and how we prove who we are."""
