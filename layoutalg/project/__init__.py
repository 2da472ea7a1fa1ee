"""What a repository checks: `layoutalg.toml`, the headers of a folder, and results kept from earlier runs."""
