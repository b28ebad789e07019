-- Marks the data as unfinished, unless a process is working on it. Returns how many are.
local alive = redis.call('ZCOUNT', workers, now_ms(), '+inf')
if alive == 0 then
  redis.call('DEL', prefix .. 'meta')
  redis.call('HSET', prefix .. 'meta', 'format', op.format, 'restoring', op.token)
end
return alive
