-- uses: chat
local ids = redis.call('LRANGE', order, 0 - op.most, -1)
return #ids > 0 and redis.call('HMGET', log, unpack(ids)) or {}
