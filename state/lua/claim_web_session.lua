local creators = prefix .. 'web:creators'
redis.call('HSETNX', creators, op.session, op.sender)
local creator = redis.call('HGET', creators, op.session)
if creator == op.sender then redis.call('ZADD', prefix .. 'web:created:' .. creator, now_ms(), op.session) end
return creator
