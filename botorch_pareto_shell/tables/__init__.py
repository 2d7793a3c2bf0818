"""What a table's cells say, the goals on its columns, and the ledger of its measurements."""
