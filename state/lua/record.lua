-- Stores what a run has produced since its last write.
local function drop_oldest_exchange()
  return #(redis.call('LPOP', transcript) or '')
end

local function count_usage()
  for name, amount in pairs(op.tokens) do redis.call('HINCRBY', session, name, amount) end
  if op.dollars then redis.call('HINCRBYFLOAT', session, 'dollars', op.dollars) end
  if op.context then redis.call('HSET', session, 'context', op.context) end
  for _, counter in ipairs(op.counters) do
    local key = prefix .. counter.key
    for name, amount in pairs(counter.amounts) do redis.call('HINCRBY', key, name, amount) end
    if counter.told then redis.call('HSET', key, 'told', counter.told) end
    redis.call('EXPIRE', key, counter.seconds)
  end
end

local function record_progress()
  count_usage()
  write_notes()
  if op.trace then redis.call('HSET', session, 'trace', op.trace) end
  if op.last_run then redis.call('HSET', session, 'last_run', op.last_run) end
  for _, compaction in ipairs(op.compactions) do
    local bytes = #compaction.summary
    for _ = 1, compaction.dropped do bytes = bytes - drop_oldest_exchange() end
    if compaction.summary ~= '' then redis.call('LPUSH', transcript, compaction.summary) end
    redis.call('HINCRBY', session, 'bytes', bytes)
  end
  for _, id in ipairs(op.absorbed) do
    local _, entry = find_turn(id)
    if entry then redis.call('LREM', prefix .. inbox, 1, entry) end
  end
  if op.turn then redis.call('LSET', prefix .. inbox, 0, op.turn) end
  for _, aside in ipairs(op.asides) do
    local other = prefix .. 'session:' .. aside.session
    redis.call('HSET', other, 'aside', aside.text)
    redis.call('HINCRBY', other, 'revision', 1)
  end
end
