-- For wrk: asks with each of N keys in turn, and ends with a line of numbers for http_load.py.
local requests, turn = {}, 0

function init(arguments)
    for key = 1, tonumber(arguments[1]) do
        local name = "user" .. key
        local body = arguments[2] ~= "" and arguments[2]:gsub("KEY", name) or nil
        requests[key] = wrk.format(body and "POST" or "GET", wrk.path .. "?key=" .. name,
                                   {["X-Key"] = name}, body)
    end
end

function request()
    turn = turn % #requests + 1
    return requests[turn]
end

function done(summary, latency)
    local faults = 0
    for _, count in pairs(summary.errors) do
        faults = faults + count
    end
    print(string.format("%d %d %d %d", summary.requests, faults, summary.duration,
                        latency:percentile(99)))
end
