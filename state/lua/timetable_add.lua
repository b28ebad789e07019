local due, jobs = prefix .. 'due', prefix .. 'jobs'
if op.job and redis.call('HEXISTS', jobs, op.name) == 0 then
  if redis.call('HLEN', jobs) >= op.most then return 0 end
  redis.call('HSET', jobs, op.name, op.job)
end
local entered = redis.call('ZSCORE', due, op.name)
if not entered or (not op.job and tonumber(entered) > tonumber(op.due)) then
  redis.call('ZADD', due, op.due, op.name)
  redis.call('PUBLISH', due, '')
end
return 1
