-- Starts every script. docs/state.md describes the keys.
local prefix, op = ARGV[1], cjson.decode(ARGV[2])
local leases, workers = prefix .. 'leases', prefix .. 'workers'
local READY = 'ready'

local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function session_of(inbox)
  return prefix .. 'session:' .. inbox:sub(#'inbox:' + 1)
end

-- Named like a plugin's storage for the sender, so that it is erased with that.
local function preference_of(sender)
  return prefix .. 'memo:plugin:mullbot:sender:' .. sender
end

-- A queue's entries start with a line that names their channel. A turn's next lines are its sender and its id.
local function head_channel(queue)
  local head = redis.call('LINDEX', prefix .. queue, 0)
  return head and head:match('^[^\n]*')
end

local function sender_and_id(entry)
  return entry:match('^[^\n]*\n([^\n]*)\n([^\n]*)')
end

local function spending(sender)
  local day = prefix .. 'usage:' .. op.day
  return {redis.call('HGETALL', day .. ':' .. sender), redis.call('HMGET', day, 'members:tokens', 'members:microdollars')}
end

local function ready_stream(queue, channel)
  return prefix .. 'ready:' .. queue:match('^%a+') .. ':' .. channel
end

local function announce(queue, channel)
  redis.call('HSET', leases, queue, READY)
  redis.call('XADD', ready_stream(queue, channel), '*', 'queue', queue)
end
