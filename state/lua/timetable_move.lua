local due, ended = prefix .. 'due', prefix .. 'ended-jobs'
for _, move in ipairs(op.moves) do
  if not move.due then
    redis.call('ZREM', due, move.name)
    redis.call('HDEL', prefix .. 'jobs', move.name)
    if move.session then redis.call('SADD', ended, move.session) end
  elseif tonumber(redis.call('ZSCORE', due, move.name) or 0) == tonumber(move.was) then
    redis.call('ZADD', due, move.due, move.name)
  end
end

-- A job's last run may outlast the job, so its session is deleted by this call or a later one.
for _, session in ipairs(redis.call('SRANDMEMBER', ended, 500)) do
  if redis.call('EXISTS', prefix .. 'inbox:' .. session) == 0 then
    redis.call('DEL', prefix .. 'session:' .. session)
    redis.call('ZREM', prefix .. 'sessions', session)
    redis.call('HDEL', prefix .. 'owners', session)
    redis.call('SREM', ended, session)
  end
end
