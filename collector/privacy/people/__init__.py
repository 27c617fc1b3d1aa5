"""People whose names are known: from markup, from a schema's fields, or because they have withdrawn."""
