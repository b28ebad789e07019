-- uses: handout session
local holder = redis.call('HGET', leases, inbox)
local runner = holder ~= READY and holder

local function stop_turns()
  local entries = redis.call('LRANGE', prefix .. inbox, 0, -1)
  redis.call('DEL', prefix .. inbox)
  for position, entry in ipairs(entries) do
    local sender = entry:match('^[^\n]*\n([^\n]*)')
    if not sender or (op.stop ~= '*' and op.stop ~= sender) then
      redis.call('RPUSH', prefix .. inbox, entry)
    elseif position == 1 and runner then
      redis.call('RPUSH', prefix .. inbox, entry)
      redis.call('HSET', session, 'stopping', 1)
    elseif position == 1 then
      forget_run()
    end
  end
end

local function revise()
  local revision = redis.call('HINCRBY', session, 'revision', 1)
  for setting, value in pairs(op.changes) do
    redis.call('HSET', session, 'at:' .. setting, revision)
    if value == cjson.null then
      redis.call('HDEL', session, 'set:' .. setting)
    else
      redis.call('HSET', session, 'set:' .. setting, value)
    end
  end
  if runner then redis.call('PUBLISH', prefix .. 'changed:' .. runner:match('^%x+'), op.session) end
end

local seen = prefix .. 'seen:' .. op.id
local accepted_by = redis.call('GET', seen)
if not accepted_by then
  if is_stale() then return {'stale', false, false} end
  redis.call('SET', seen, op.token, 'EX', op.seen_seconds)
  if op.stop then stop_turns() end
  if op.stop or next(op.changes) then revise() end
  if op.reset and redis.call('LINDEX', prefix .. inbox, -1) ~= RESET then redis.call('RPUSH', prefix .. inbox, RESET) end
  if op.stop or op.reset then apply_resets() end
  if op.turn then redis.call('RPUSH', prefix .. inbox, op.turn) end
  if op.turn or next(op.changes) then touch() end
  queue_bubbles()
end
return {(accepted_by or op.token) == op.token and 'done' or 'repeat', op.turn ~= nil and job(op.session), batch(op.outbox)}
