"""What we hand to others: JSON records, and the evidence report in its formats."""
