-- uses: chat
tell_pages(op.kind, op.payload)
