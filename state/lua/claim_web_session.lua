local creators = prefix .. 'web:creators'
if not redis.call('ZSCORE', prefix .. 'sessions', op.session) then redis.call('HSETNX', creators, op.session, op.sender) end
local creator = redis.call('HGET', creators, op.session) or ''
if creator == op.sender then redis.call('ZADD', prefix .. 'web:created:' .. creator, now_ms(), op.session) end
return creator
