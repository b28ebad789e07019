for name, value in pairs(op.changes) do
  if value == cjson.null then redis.call('HDEL', op.key, name) else redis.call('HSET', op.key, name, value) end
end
