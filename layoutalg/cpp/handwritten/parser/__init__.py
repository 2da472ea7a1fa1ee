"""From tokens to syntax. Bodies and initialisers are parsed only when they are needed."""
