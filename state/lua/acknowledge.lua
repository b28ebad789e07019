-- uses: handout
local is_held = redis.call('HGET', leases, op.outbox) == op.lease
if is_held then
  redis.call('HDEL', leases, op.outbox)
  if op.rest_ms > 0 then redis.call('SET', prefix .. 'rest:' .. op.outbox, '', 'PX', op.rest_ms) end
  if op.count > 0 then
    redis.call('LTRIM', prefix .. op.outbox, op.count, -1)
    redis.call('HDEL', prefix .. 'parts', op.outbox)
  end
end
return {is_held and 'done' or 'lost', false, batch(op.outbox)}
