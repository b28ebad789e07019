redis.call('UNLINK', prefix .. op.outbox, prefix .. 'rest:' .. op.outbox)
redis.call('HDEL', leases, op.outbox)
redis.call('HDEL', prefix .. 'parts', op.outbox)
