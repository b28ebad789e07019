-- Deletes the transcripts of one page of idle sessions. Returns where the next page starts, if there is one.
local idle = redis.call(
  'ZRANGEBYSCORE', prefix .. 'sessions', op.from, now_ms() - op.idle_ms, 'WITHSCORES', 'LIMIT', 0, 1000)
for at = 1, #idle, 2 do
  if redis.call('EXISTS', prefix .. 'inbox:' .. idle[at]) == 0 then
    redis.call('UNLINK', prefix .. 'transcript:' .. idle[at])
    redis.call('HDEL', prefix .. 'session:' .. idle[at], 'bytes', 'context')
  end
end
return #idle == 2000 and idle[#idle] ~= op.from and idle[#idle]
