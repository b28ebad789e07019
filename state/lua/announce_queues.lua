for at = 3, #ARGV do
  local channel = head_channel(ARGV[at])
  if channel and redis.call('HEXISTS', leases, ARGV[at]) == 0 then announce(ARGV[at], channel) end
end
