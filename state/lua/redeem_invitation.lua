local invitation, grants = prefix .. 'invitation', prefix .. 'grants'
local code, holder = unpack(redis.call('HMGET', invitation, 'code', 'holder'))
if code ~= op.code then return 0 end
if holder then return holder == op.sender and redis.call('HGET', grants, holder) == 'admin' and 1 or 0 end
for _, grant in ipairs(redis.call('HVALS', grants)) do
  if grant == 'admin' then return 0 end
end
redis.call('HSET', invitation, 'holder', op.sender)
redis.call('HSET', grants, op.sender, 'admin')
redis.call('HDEL', prefix .. 'pairing', op.sender)
return 1
