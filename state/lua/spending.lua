return spending(op.sender)
