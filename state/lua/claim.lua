-- uses: handout
redis.call('XACK', op.stream, 'workers', op.entry)
redis.call('XDEL', op.stream, op.entry)
if redis.call('HGET', leases, op.queue) == READY then redis.call('HDEL', leases, op.queue) end
local session = op.queue:match('^inbox:(.*)')
if session then return {'done', job(session, true), false} end
return {'done', false, batch(op.queue)}
