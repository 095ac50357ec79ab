"""Tables of facts, one nodule a row: CSV, workbooks and JSON Lines in, CSV out."""
