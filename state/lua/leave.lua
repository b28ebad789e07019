-- uses: release
release(op.worker, true)
