"""From findings to incidents (`ledger`), and from those to each target's verdict (`status`)."""
