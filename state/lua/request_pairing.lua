-- Returns the sender's pending request, which is `op.request` unless they had one. Nothing, if too many are waiting.
local requests, now = prefix .. 'pairing', now_ms() / 1000
local all = redis.call('HGETALL', requests)
for at = 1, #all, 2 do
  if cjson.decode(all[at + 1]).expires <= now then redis.call('HDEL', requests, all[at]) end
end
if redis.call('HLEN', requests) < op.most then redis.call('HSETNX', requests, op.sender, op.request) end
return redis.call('HGET', requests, op.sender)
