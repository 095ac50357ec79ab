"""Everything that touches a socket, a database or the clock."""
