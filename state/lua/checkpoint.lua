-- uses: handout session record
local holder = redis.call('HGET', leases, inbox)
if holder == op.lease then
  if is_stale() then return {'stale', false, false} end
  redis.call('HSET', leases, inbox, op.token)
  if op.messages then redis.call('RPUSH', progress, op.messages) end
  record_progress()
  queue_bubbles()
end
return {(holder == op.lease or holder == op.token) and 'done' or 'lost', false, batch(op.outbox)}
