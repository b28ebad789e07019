-- Operations on the session `op.session`.
local inbox = 'inbox:' .. op.session
local session = session_of(inbox)
local transcript, progress = prefix .. 'transcript:' .. op.session, prefix .. 'progress:' .. op.session
local RESET = 'reset'

local function is_stale()
  return op.revision and op.revision ~= tonumber(redis.call('HGET', session, 'revision') or 0)
end

local function touch()
  redis.call('ZADD', prefix .. 'sessions', now_ms(), op.session)
end

local function forget_run()
  redis.call('DEL', progress)
  redis.call('HDEL', session, 'attempts', 'stopping')
end

-- A reset waits in the inbox behind the turns that were sent before it.
local function apply_resets()
  while redis.call('LINDEX', prefix .. inbox, 0) == RESET do
    redis.call('LPOP', prefix .. inbox)
    redis.call('DEL', transcript)
    redis.call('HDEL', session, 'bytes', 'context', 'input', 'output', 'reasoning', 'cached', 'dollars')
  end
end

local function drop_oldest_exchange()
  return #(redis.call('LPOP', transcript) or '')
end

local function record_progress()
  for name, amount in pairs(op.tokens) do redis.call('HINCRBY', session, name, amount) end
  if op.dollars then redis.call('HINCRBYFLOAT', session, 'dollars', op.dollars) end
  if op.context then redis.call('HSET', session, 'context', op.context) end
  for _, compaction in ipairs(op.compactions) do
    local bytes = #compaction.summary
    for _ = 1, compaction.dropped do bytes = bytes - drop_oldest_exchange() end
    if compaction.summary ~= '' then redis.call('LPUSH', transcript, compaction.summary) end
    redis.call('HINCRBY', session, 'bytes', bytes)
  end
end
