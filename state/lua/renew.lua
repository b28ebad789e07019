-- uses: release
-- Renews all of one worker's leases, and frees those of workers that have stopped renewing.
local now = now_ms()
if not op.joining and not redis.call('ZSCORE', workers, op.worker) then return false end
redis.call('ZADD', workers, now + op.lease_ms, op.worker)
for _, dead in ipairs(redis.call('ZRANGEBYSCORE', workers, '-inf', now)) do release(dead, false) end

-- An entry stays pending only if its reader died, or lost the reply, before it could claim the queue.
for _, stream in ipairs(op.streams) do
  local pending = redis.call('XLEN', stream) > 0 and redis.pcall('XPENDING', stream, 'workers', '-', '+', 1000)
  for _, entry in ipairs(pending or {}) do
    if entry[3] > op.lease_ms / 2 then
      local found = redis.call('XRANGE', stream, entry[1], entry[1])[1]
      if found then redis.call('XADD', stream, '*', unpack(found[2])) end
      redis.call('XACK', stream, 'workers', entry[1])
      redis.call('XDEL', stream, entry[1])
    end
  end
end
return {redis.call('ZCARD', workers) - 1, redis.call('ZRANGE', workers, 0, 0, 'WITHSCORES')[2] - now}
