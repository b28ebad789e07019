if redis.call('HGET', leases, op.outbox) ~= op.lease then return 0 end
redis.call('HSET', prefix .. 'parts', op.outbox, op.count)
return 1
