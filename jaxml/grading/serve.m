% The process in which a learner's Octave functions run: octave-cli serve.m FOLDER, started beside them.
% Each byte on stdin asks for the call in FOLDER/request.mat. The answer goes to FOLDER/reply.mat, and a last line on
% stdout says that it is there.
warning("off", "all");
crash_dumps_octave_core(false);
sigterm_dumps_octave_core(false);

% Plots and prompts do nothing. A function that is defined here hides any other of the same name.
for name = {"figure", "gcf", "gca", "clf", "close", "plot", "subplot", "scatter", "hold", "grid", "axis", "title", ...
            "xlabel", "ylabel", "legend", "drawnow", "pause", "input", "keyboard", "kbhit"}
  eval(["function handle = " name{1} "(varargin), handle = 1; end"]);
end

function outputs = jaxml_call(request)
  % A learner may not have written every output yet, so ask for fewer until the call succeeds.
  for count = request.outputs:-1:1
    try
      rand("seed", 0);
      randn("seed", 0);
      outputs = cell(1, count);
      [outputs{:}] = feval(request.name, request.arguments{:});
      outputs = cellfun(@(x) full(double(x)), outputs(cellfun(@isreal, outputs)), "UniformOutput", false);
      return;
    catch failure
      if count == 1 || isempty(regexp(failure.message, "undefined", "once"))
        rethrow(failure);
      end
    end
  end
end

exchange = argv(){end};
while ~isempty(fread(stdin, 1))
  reply = struct("outputs", {{}}, "error", "", "files", {{}}, "lines", []);
  try
    reply.outputs = jaxml_call(load(fullfile(exchange, "request.mat")));
  catch failure
    reply.error = failure.message;
    reply.files = {failure.stack.file};
    reply.lines = [failure.stack.line];
  end
  save("-v6", fullfile(exchange, "reply.mat"), "-struct", "reply");
  printf("\n%s\n", exchange);
  fflush(stdout);
end
