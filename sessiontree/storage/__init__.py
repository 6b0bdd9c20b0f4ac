"""Every SQL statement. An operation is a blocking function of a connection inside a transaction."""
